import type { OptionFeature } from "../job/feature.js";

/** The features that a job's options switch on, in the order that their push hooks run. */
export const optionFeatures: readonly OptionFeature[] = [];
