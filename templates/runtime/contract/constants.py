"""The numbers that the command line and the runtime agree on."""

# Do not edit: scripts/contract.mjs writes this from src/contract/constants.ts.

CONTRACT_VERSION = 1

OLDEST_CONTRACT_VERSION = 1

JOURNAL_FORMAT = 2

LOCK_SECONDS = 180
