// Every page. Within a group, the sidebar keeps this order.

/** @type {import("../lib/router.js").Page[]} */
export const pages = [
  { path: "/chat", module: "chat", css: true, full: true, title: "Chat", icon: "chat", group: "Work", key: "c" },
  { path: "/chat/:id", module: "chat", css: true, full: true },
  { path: "/inbox", module: "inbox", css: true, full: true, title: "Inbox", icon: "inbox", group: "Work", key: "i" },
  { path: "/approvals/:id", module: "approval", under: "/inbox" },
  { path: "/runs", module: "processes", css: true, title: "Runs", icon: "processes", group: "Work", key: "r" },
  { path: "/runs/:id", module: "run", css: true },

  // Workforce

  // Automation

  // Governance
];
