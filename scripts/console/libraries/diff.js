export { diffLines, diffWordsWithSpace, structuredPatch } from "diff";
