import { expiryOption } from "../expiry/expiry.js";
import type { OptionFeature } from "../job/feature.js";
import { limitOption } from "../limits/option.js";
import { resultOptions } from "../results/mark.js";
import { debounceOption } from "../unique/debounce.js";
import { uniqueOption } from "../unique/unique.js";

/** The features that a job's options switch on, in the order that their push hooks run. */
export const optionFeatures: readonly OptionFeature[] = [
  resultOptions,
  limitOption,
  uniqueOption,
  debounceOption,
  expiryOption,
];
