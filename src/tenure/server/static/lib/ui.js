// The parts that pages are built from.

export * from "./icons.js";
export * from "./ui/buttons.js";
export * from "./ui/format.js";
export * from "./ui/forms.js";
export * from "./ui/layout.js";
export * from "./ui/overlays.js";
export * from "./ui/table.js";
export * from "./ui/text.js";
export * from "./ui/toasts.js";
