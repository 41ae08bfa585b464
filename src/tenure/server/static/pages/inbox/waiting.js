import { get } from "../../lib/api.js";

/** Everything that waits for this person. */
export async function waiting() {
  return get("/api/approvals");
}
