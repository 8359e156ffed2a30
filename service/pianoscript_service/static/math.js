/** @file Numeric helpers shared by the views. */

export const clamp = (value, min, max) => Math.max(min, Math.min(value, max));
export const roundToMultiple = (value, step) => step * Math.round(value / step);
