"""Regular expressions that both sides apply, in any letter case."""

# Do not edit: scripts/contract.mjs writes this from src/contract/patterns.ts.
