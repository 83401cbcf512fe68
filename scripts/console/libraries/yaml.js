export { isAlias, isMap, isScalar, isSeq, parseDocument, Scalar, stringify, visit } from "yaml";
