import { report } from "../../../src/report/report.ts";

export const dataOf = (html) => JSON.parse(/<script id="data"[^>]*>(.*?)<\/script>/s.exec(html)[1]);

/** The data that a project's report holds. */
export const pageOf = async (project, options = {}) => dataOf((await report(project.load(), options)).html);
