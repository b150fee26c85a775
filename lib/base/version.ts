/** A literal, so that bundlers need not find package.json. A spec keeps the two equal. */
export const VERSION = "0.1.0";
