/** What a pipeline has to know of a project. */
import { UsageError } from "../../errors.ts";
import { findCommit, type Repository } from "../../git/repository.ts";
import { tagFolder } from "../../git/tag.ts";
import { PLATFORMS, platformOf } from "../../platforms/index.ts";
import type { PipelineSignIn } from "../../platforms/platform.ts";
import type { Config } from "../../project/config.ts";
import type { Project } from "../../project/load-project.ts";

export const CI_SYSTEMS = ["github", "azure"] as const;
export type CiSystem = (typeof CI_SYSTEMS)[number];

interface TargetPlan {
  target: string;
  /** Whether it compares with the workspace. Otherwise it compares with git, and signs in nowhere. */
  isLive: boolean;
  /** Bash, whose last line prints the plan as Markdown. */
  lines: string[];
}

/** A pull request's changes, built in its sandbox and compared with another target's tables. */
interface SandboxDiff {
  sandbox: string;
  against: string;
  /** Bash, whose last line prints the comparison as Markdown. */
  lines: string[];
}

export interface Pipeline {
  name: string;
  /** The project's folder in the repository. */
  folder: string;
  branch: string;
  /** The target that every merge goes to. Absent where the only target is production. */
  dev: string | undefined;
  /** The target behind an approval. Absent where the only target is not production. */
  prod: string | undefined;
  /** Those of the two that there are. */
  targets: string[];
  plans: TargetPlan[];
  /** Absent where no sandbox is named after the branch. */
  diff: SandboxDiff | undefined;
  /** Whether any plan needs an identity. */
  plansLive: boolean;
  /** Whether promoting needs the right to write in `dev`, to see that nothing there was edited. */
  devNeedsWriter: boolean;
  /** For the platforms of these targets. */
  signIn: Required<PipelineSignIn>;
  /** The environment variables that lakewright.yml reads for these targets. */
  variables: string[];
}

export async function pipelineOf(
  { config }: Project,
  repository: Repository | undefined,
  system: CiSystem,
): Promise<Pipeline> {
  const all = Object.entries(config.targets).filter(([, it]) => platformOf(it).deploys && !it.schema_prefix);
  const named = (pattern: RegExp, among = all) => among.find(([name]) => pattern.test(name));
  const guarded = all.findLast(([name, { branch }]) => branch && !/^dev/i.test(name));
  const prod = named(/^(prod|prd)/i) ?? guarded ?? (all.length > 1 ? all.at(-1) : undefined);
  const others = all.filter((entry) => entry !== prod);
  const dev = named(/^dev/i, others) ?? others[0];
  const baseline = dev ?? prod;
  const sandbox = Object.entries(config.targets).find(
    ([, it]) => it.platform === baseline?.[1].platform && /\{\{\s*branch\s*\}\}/.test(it.schema_prefix ?? ""),
  );
  const used = [dev, prod, sandbox].flatMap((entry) => (entry ? [entry[1]] : []));
  const names = all.length > 0 ? { dev: dev?.[0], prod: prod?.[0] } : { dev: "dev", prod: "prod" };
  const targets = [names.dev, names.prod].filter((name) => name !== undefined);
  const branch = prod?.[1].branch ?? dev?.[1].branch ?? (await defaultBranch(repository));
  const folder = repository?.prefix.replace(/\/$/, "") || ".";

  for (const text of [...targets, ...(sandbox ? [sandbox[0]] : [])])
    requirePlain(text, /^\w[\w.-]*$/, "Rename the target with letters, digits, - and _.");
  requirePlain(branch, /^[^$\s]+$/, "Write the branch's name itself in the target.");
  requirePlain(folder, /^[^$\n]+$/, "Rename the project's folder.");
  const platforms = PLATFORMS.filter((it) => used.length === 0 || used.some((target) => platformOf(target) === it));
  const signIns = platforms.flatMap(({ pipelineSignIn }) => pipelineSignIn?.[system] ?? []);
  const read = [...JSON.stringify([used, config.vars, config.notify]).matchAll(/\$\{(\w+)\}/g)];
  const plans = targets.map((target) => targetPlan(config, target, branch));
  return {
    name: config.name,
    folder,
    branch,
    ...names,
    targets,
    plans,
    diff: sandbox && baseline && sandboxDiff(sandbox[0], baseline[0], branch),
    plansLive: plans.some(({ isLive }) => isLive),
    devNeedsWriter: plans.some(({ target, isLive }) => target === names.dev && !isLive),
    signIn: {
      environment: Object.assign({}, ...signIns.map(({ environment }) => environment)),
      variables: signIns.flatMap(({ variables = [] }) => variables),
    },
    variables: [...new Set(read.map(([, name = ""]) => name))].sort(),
  };
}

/** Any pull request can use the identity that plans, so it must not be one that may write. */
function targetPlan(config: Config, target: string, branch: string): TargetPlan {
  const defined = config.targets[target];
  if (defined && !platformOf(defined).planNeedsWriter)
    return { target, isLive: true, lines: [`lakewright plan -t ${target} --markdown --deep`] };
  const lines = [
    `base=$(git tag --list '${tagFolder([config.name, target])}/*' | tail -n 1)`,
    `test -n "$base" || base=${shellWord(`origin/${branch}`)}`,
    `lakewright plan -t ${target} --against "$base" --markdown --deep`,
  ];
  return { target, isLive: false, lines };
}

/** Without samples, as more people read a pull request than may read the tables. */
function sandboxDiff(sandbox: string, against: string, branch: string): SandboxDiff {
  const changed = shellWord(`changed:origin/${branch}+`);
  const lines = [
    `lakewright deploy -t ${sandbox} --wait 1800`,
    `lakewright run -t ${sandbox} -s ${changed} --defer ${against} || test $? -eq 3`,
    `lakewright diff ${changed} -t ${sandbox} --against ${against} --samples 0 --markdown`,
  ];
  return { sandbox, against, lines };
}

const shellWord = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/** Both systems, and their shells, expand text that has a dollar sign. */
function requirePlain(text: string, shape: RegExp, hint: string): void {
  if (!shape.test(text)) throw new UsageError(`a pipeline cannot hold the name ${JSON.stringify(text)}`, hint);
}

async function defaultBranch(repository: Repository | undefined): Promise<string> {
  if (!repository) return "main";
  const remote = await repository.git.raw("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD").catch(() => "");
  if (remote.trim()) return remote.trim().replace("refs/remotes/origin/", "");
  const [main, master] = await Promise.all(["main", "master"].map((name) => findCommit(repository, name)));
  return master && !main ? "master" : "main";
}
