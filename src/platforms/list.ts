/** The platforms, one to a line. */
export { databricks } from "./databricks/platform.ts";
export { fabric } from "./fabric/platform.ts";
export { local } from "./local/platform.ts";
