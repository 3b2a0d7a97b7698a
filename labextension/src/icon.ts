import { LabIcon } from "@jupyterlab/ui-components";

/** Measured points on a curve that goes on, dashed, beyond them. */
export const wizardIcon = new LabIcon({
  name: "perfwizard:icon",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24" fill="none"
    stroke-width="1.8" stroke-linecap="round" stroke-linejoin="round">
    <path d="M2.5 3v18.5H22" stroke="#8a8f98"/>
    <path d="M6.5 17.5 11 16l4-3.5" stroke="#2a7fd4"/>
    <path d="m17 9.8 4-6.3" stroke="#e8833a" stroke-dasharray="2 3"/>
    <g fill="#2a7fd4"><circle cx="6.5" cy="17.5" r="1.8"/><circle cx="11" cy="16" r="1.8"/>
    <circle cx="15" cy="12.5" r="1.8"/></g></svg>`,
});
