/** The numbers from 0 up to `length`. */
export const range = (length) => Array.from({ length }, (_, index) => index);
