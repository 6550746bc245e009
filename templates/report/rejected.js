// Rejected files and their problems.
import { card, el, someOf, table } from "./dom.js";
import { linkTo, sign, timeOfRun } from "./marks.js";
import { runs } from "./model.js";
import { dotted, plural } from "./wording.js";

const FILES_AT_FIRST = 10;
const MOST_OPEN = 3;

function rejectedFile({ name, entity, outcome, rows, problems, unlisted, report, run }, index) {
  const place = problems.some((problem) => problem.place) ? "Place:" : "#Line:";
  const cells = ({ line, place, column, value, message }) => [
    place ?? line,
    column,
    value != null && el("code", {}, JSON.stringify(value)),
    message,
  ];
  const more = unlisted > 0 && `And ${plural(unlisted, "more problem")}`;
  return el(
    "details.file",
    { open: index < MOST_OPEN ? "" : null },
    el("summary", {}, sign("rejected"), " ", el("b", {}, name), " ", el("span.quiet", {}, outcome)),
    table([place, "Column:", "Value:", "Problem"], problems, cells, 5),
    el("p.quiet", {}, dotted(more, linkTo(entity, "", {}, entity), plural(rows, "row"), timeOfRun(runs[run]), report)),
  );
}

export function rejectedFiles(files, span) {
  const subject = files.length === 1 ? "It" : "Each";
  const note = `${plural(files.length, "file")} ${span}. ${subject} lies under processed/, beside its .problems.csv.`;
  return files.length > 0 && card("Rejected files", note, someOf("div", files, rejectedFile, FILES_AT_FIRST));
}
