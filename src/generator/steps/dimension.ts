import type { DimensionEntity } from "../../project/kinds/dimension.ts";
import { CALENDAR_KEYS, type Calendar } from "../../project/models/calendar.ts";
import type { History } from "../../project/models/history.ts";
import { Call, Code } from "../python.ts";
import { markdownText, renderTemplate } from "../templates.ts";
import type { StageSource } from "./stage.ts";
import { describeLoad, type StepSource } from "./step-code.ts";
import { tableStep } from "./table.ts";

export function dimensionStep(entity: DimensionEntity): StepSource {
  const { calendar, history, surrogateKey, load } = entity;
  if (calendar) return tableStep(entity, { stage: calendarSource(entity, calendar) });
  if (!history && !surrogateKey) return tableStep(entity);
  const tracked = history?.tracked === "all" ? undefined : history?.tracked;
  const does = [
    describeLoad(load),
    history && `A change in ${tracked ? markdownText(tracked.join(" or ")) : "any column"} starts a new version`,
    surrogateKey && `Each new row gets a key in ${markdownText(surrogateKey)}`,
  ];
  return tableStep(entity, {
    template: "steps/dimension.py.njk",
    context: {
      members: membersCall(entity),
      history: history && new Call("History", { tracked, effective_from: history.effectiveFrom }),
    },
    does: does.filter(Boolean).join(". "),
  });
}

/** The runtime's `Members`, which the dimension shares with the facts that look into it. */
export function membersCall({ surrogateKey, unknownKey, history, calendar }: DimensionEntity): Call {
  return new Call("Members", {
    surrogate_key: surrogateKey ?? (calendar && CALENDAR_KEYS[0]),
    unknown_key: unknownKey === -1 ? undefined : unknownKey,
    versions: history && versionsCall(history),
  });
}

function versionsCall({ from, to, current, currentValues, openEnd }: History): Call {
  return new Call("Versions", {
    start: from,
    end: to,
    current: current ?? null,
    current_values: currentValues,
    // Python 3.10 reads a fraction only of three or six digits.
    open_end: openEnd?.replace(/\.\d+/, (fraction) => fraction.padEnd(7, "0")),
  });
}

function calendarSource(entity: DimensionEntity, calendar: Calendar): StageSource {
  const { from, to, fiscal_year_start, fiscal_year_named_by: named_by } = calendar;
  return {
    code: renderTemplate("steps/calendar.py.njk", {
      days: new Call("calendar_rows", { fiscal_year_start, named_by }, [new Code("step"), from, to]),
      members: entity.surrogateKey && membersCall(entity),
    }),
    summary: `Makes a row for each day from ${from} to ${to}`,
    repeatable: true,
    notebooks: [],
  };
}
