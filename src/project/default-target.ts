/** The target that always exists. Unless the project defines it, it is the platform of this name with its defaults. */
export const DEFAULT_TARGET: string = "local";

/** What a suggested command line needs in order to reach `target`. */
export const targetFlag = (target: string): string => (target === DEFAULT_TARGET ? "" : ` -t ${target}`);
