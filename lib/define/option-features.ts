import type { OptionFeature } from "../job/feature.js";
import { resultOptions } from "../results/mark.js";

/** The features that a job's options switch on, in the order that their push hooks run. */
export const optionFeatures: readonly OptionFeature[] = [resultOptions];
