// Drawing in the modeller.
import type { Locator, Page } from "@playwright/test";

export const shape = (page: Page, id: string): Locator =>
  page.locator(`.djs-element[data-element-id="${id}"]`);

export async function connect(page: Page, from: string, to: string): Promise<void> {
  await shape(page, from).click();
  if (!(await page.locator('[data-action="connect"]').isVisible())) await shape(page, from).click();
  await page.locator('[data-action="connect"]').click();
  await shape(page, to).hover();
  await shape(page, to).click();
}
