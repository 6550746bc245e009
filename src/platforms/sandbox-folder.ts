/** Under the files root, and the notebook folder, that the target names. */
export const sandboxFolder = (prefix: string): string => `sandboxes/${prefix}`;

export const under = (root: string, folder: string): string => `${root.replace(/\/+$/, "")}/${folder}`;
