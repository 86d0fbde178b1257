const ZONE_CENTS = { ring: 120, centre: 350 };
const CATEGORY_FACTOR = { car: 1, truck: 2.5, electric: 0.5 };
const RUSH_HOURS = new Set([7, 8, 16, 17]);

export const DAILY_CAP_CENTS = 1500;

export function toll(zone, category, time) {
  const rush = RUSH_HOURS.has(new Date(time).getUTCHours()) ? 1.5 : 1;
  return Math.round(ZONE_CENTS[zone] * CATEGORY_FACTOR[category] * rush);
}
