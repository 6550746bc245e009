/** The `notify` key of lakewright.yml, which reaches the runtime as it is written. */
import { z } from "zod";
import { secret } from "./secret.ts";

export const address = z
  .string()
  .regex(
    /^[^\s@<>,;"]+@[^\s@<>,;"]+$/,
    "this is not a mail address\nWrite one bare address, such as data@example.com.",
  );

export const notify = z.strictObject({
  email: z
    .strictObject({
      to: z.array(address).default([]).describe("Who hears of every rejected file and failed step."),
      from: address.optional().describe("The sender. Needed with smtp."),
      smtp: z
        .strictObject({
          host: z.string().describe("The server's name."),
          port: z.coerce.number().int().min(1).max(65535).default(587).describe("Its port."),
          user: z.string().optional().describe("Who signs in. Default: the sender."),
          password: secret.optional().describe("The secret that holds the password."),
          tls: z
            .enum(["starttls", "implicit", "none"])
            .optional()
            .describe("Default: implicit on port 465, otherwise STARTTLS, which a password requires off this machine."),
        })
        .optional()
        .describe("The mail server. Without it, only the platform's own failure mail is sent."),
    })
    .refine(({ from, smtp }) => !smtp || from, "mail needs a sender\nAdd from: beside smtp:.")
    .optional()
    .describe("One mail per run with rejected files, failed steps or late sources."),
  webhook: z
    .strictObject({ url: secret.describe("The secret that holds the webhook's URL.") })
    .optional()
    .describe("An incoming webhook of Teams or Slack."),
});
