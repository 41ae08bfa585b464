// The server's messages also serve the command line. In a page, a flag is a field, and most commands are a page.

/** By how a command begins; the first that fits. Null keeps the command, since no page does that. */
const PLACES = {
  "users link": null,
  "hooks trust": null,
  "memory reindex": null,
  "skills deployments": null,
  "skills undeploy": null,
  "run --session": "Go on in its conversation.",
  approvals: "See the Inbox.",
  review: "See the Inbox.",
  secrets: "Secrets are under Account.",
  share: "Shares are under Account.",
  agents: "See the Roster.",
  cases: "See the Roster.",
  evolve: "See the Roster.",
  run: "See Runs.",
  runs: "See Runs.",
  ps: "See Runs.",
  kill: "See Runs.",
  resume: "See Runs.",
  memory: "See Memory.",
  skills: "See Skills.",
  workflow: "See Workflows.",
  cron: "See Schedules.",
  hooks: "See Hooks.",
  notifications: "See Notifications.",
  gateways: "See Chat apps.",
  users: "See Users.",
};

const FIELDS = {
  agent: "the specialist",
  all: "“all”",
  allow: "the allow rules",
  after: "the start",
  budget: "budget",
  "budget-tokens": "token budget",
  charter: "a charter",
  check: "a check",
  evolve: "a skill to evolve",
  expect: "an expected answer",
  force: "“replace”",
  grace: "the grace",
  input: "an input",
  learn: "learning",
  model: "the model",
  path: "the path",
  recursive: "“recursive”",
  ref: "the branch or tag",
  replace: "“replace”",
  "row-budget": "budget for a row",
  schedule: "the timing",
  since: "the start",
  task: "the task",
  tool: "a tool",
  tz: "the time zone",
  workflow: "a workflow",
};

// What is quoted may be a user's own text, so it is matched first, and kept.
const QUOTED = /`[^`]*`|"[^"]*"|(?<!\w)'[^']*'/.source;
const FLAG = /(,? with | in )?(?<![\w-])--([a-z][a-z-]*)(?: (?:[A-Z]{4,}\b|\S+=VALUE))?/.source;

function withoutFlags(/** @type {string} */ sentence) {
  return sentence.replace(new RegExp(`${QUOTED}|${FLAG}`, "g"), (whole, lead, flag, at) => {
    if (!Object.hasOwn(FIELDS, flag)) return whole;
    if (lead === " in ") return " in"; // an example's value follows
    if (lead && flag !== "force") return "";
    return at ? `${lead ?? ""}${FIELDS[flag]}` : FIELDS[flag].replace(/^./, (first) => first.toUpperCase());
  });
}

/** One of Tenure's own messages, for someone who has no terminal. @param {string} message */
export function advised(message) {
  const sentences = message.split(/(?<=[.?]) (?=[A-Z`-])/).map((sentence, at) => {
    const command = sentence.match(/(?:`|: )tenure (.*)/)?.[1];
    if (!command) return withoutFlags(sentence);
    const place = Object.keys(PLACES).find((start) => new RegExp(`^${start}\\b`).test(command));
    return (at > 0 && PLACES[place]) || sentence; // the first sentence has the cause
  });
  return sentences.filter((each, at) => each !== sentences[at - 1]).join(" ");
}
