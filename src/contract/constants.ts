/** The numbers that the command line and the runtime agree on. */

/**
 * Raise it for any change that an earlier command line, or an earlier deployment, would misread. A new optional key
 * that the other side may ignore is no such change.
 */
export const CONTRACT_VERSION = 1;

/** The earliest deployments that this command line can still start and follow. */
export const OLDEST_CONTRACT_VERSION = 1;

/** Of the files that journals.ts describes. */
export const JOURNAL_FORMAT = 2;

/** How long a lock file counts after it was last written. */
export const LOCK_SECONDS = 180;
