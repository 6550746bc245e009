/** Tells the user what is going on, on standard error. */
export type Say = (line: string) => void;
