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
  { path: "/agents", module: "roster", css: true, title: "Roster", icon: "agents", group: "Workforce", key: "a" },
  { path: "/agents/:name", module: "agent", css: "roster" },
  { path: "/memory", module: "memory", css: true, title: "Memory", icon: "memory", group: "Workforce", key: "m" },
  { path: "/skills", module: "skills", css: true, title: "Skills", icon: "skills", group: "Workforce", key: "k" },
  { path: "/skills/:name", module: "skill", css: "skills" },

  // Automation
  {
    path: "/workflows",
    module: "workflows",
    css: "automation",
    title: "Workflows",
    icon: "workflow",
    group: "Automation",
    key: "w",
  },
  { path: "/workflows/:name", module: "workflow", css: "automation" },
  { path: "/workflows/:name/edit", module: "workflow-editor", css: "automation" },
  { path: "/new-workflow", module: "workflow-editor", css: "automation", under: "/workflows" },
  { path: "/workflow-runs/:id", module: "workflow-run", css: "automation", under: "/workflows" },
  {
    path: "/schedules",
    module: "schedules",
    css: "automation",
    title: "Schedules",
    icon: "calendar",
    group: "Automation",
    key: "t",
  },
  { path: "/schedules/:id", module: "schedule", css: "automation" },
  { path: "/hooks", module: "hooks", css: "automation", title: "Hooks", icon: "hook", group: "Automation", key: "h" },
  {
    path: "/notifications",
    module: "notifications",
    css: "automation",
    title: "Notifications",
    icon: "bell",
    group: "Automation",
    key: "n",
  },
  { path: "/gateways", module: "gateways", title: "Chat apps", icon: "plug", group: "Automation" },

  // Governance
  { path: "/spend", module: "spend", css: "governance", title: "Spend", icon: "spend", group: "Governance", key: "p" },
  { path: "/audit", module: "audit", css: "governance", title: "Audit", icon: "audit", group: "Governance", key: "d" },
  {
    path: "/users",
    module: "users",
    css: "governance",
    title: "Users",
    icon: "users",
    group: "Governance",
    key: "u",
    admin: true,
  },
  { path: "/users/:name", module: "user", css: "governance" },
  {
    path: "/system",
    module: "system",
    css: "governance",
    title: "System",
    icon: "monitor",
    group: "Governance",
    admin: true,
  },
  { path: "/account", module: "account", css: "governance" },
];
