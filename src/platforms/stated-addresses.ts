import type { DeployedSettings } from "../contract/settings.ts";

interface Endpoints {
  login?: string | undefined;
  power_bi?: string | undefined;
}

/** Where a target says that a notebook reaches Entra and Power BI. Otherwise it uses the public cloud's. */
export function statedAddresses({ login, power_bi }: Endpoints = {}): DeployedSettings["platform_details"] {
  return { ...(login && { authority: login.replace(/\/$/, "") }), ...(power_bi && { power_bi }) };
}
