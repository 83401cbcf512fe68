// Characters that show nothing or turn their neighbours round, so that a value looks like another than the one sent.

// Joiners are part of emoji and of ordinary Persian and Indic spelling.
const UNSEEN = /(?![\t\n\r]|\u200c|\u200d)[\p{Cc}\p{Cf}]/gu;

export const spelledOut = (text) =>
  text.replace(UNSEEN, (one) => `[U+${one.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}]`);

/** Undefined if `text` has none. */
export const unseenWarning = (text) =>
  spelledOut(text) === text ? undefined : `This has characters that do not show: ${spelledOut(text)}`;
