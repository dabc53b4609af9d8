import assert from 'node:assert/strict';

import { ROUND_PLATFORM, settle } from './browser.js';
import { detailsOnHover, pageTests } from './harness.js';

/** A larger batch takes longer and gives more tokens, and twice the HBM bandwidth is better in both. */
function sweepOf(session, batches) {
  const flags = ['--model', 'llama-3-8b', '--tp', '1', '--platform', ROUND_PLATFORM, '--kv-length', '1024'];
  return session.report(
    'sweep',
    'decode',
    ...flags,
    '--batch-size',
    batches,
    '--set',
    'device.hbm_bandwidth=1TB/s,2TB/s',
  );
}

async function cellsUnder(page, heading) {
  const column = (await page.locator('.rows th').allTextContents()).findIndex((text) => heading.test(text));
  return page.locator(`.rows td:nth-child(${column + 1})`).allTextContents();
}

pageTests('a sweep', (test) => {
  test('sorts numbers as numbers, either way, across its pages', async (session, open) => {
    const page = await open(sweepOf(session, '1..12'));
    const heading = page.locator('.rows').getByRole('button', { name: /batch/ });
    const twiceEach = Array.from({ length: 24 }, (_, row) => String(1 + Math.floor(row / 2)));
    await heading.click();
    assert.deepEqual(await cellsUnder(page, /batch/), twiceEach.slice(0, 20));
    await page.getByRole('button', { name: 'Next' }).click();
    assert.deepEqual(await cellsUnder(page, /batch/), twiceEach.slice(20));
    assert.equal(await page.locator('.pager output').textContent(), '21 to 24 of 24');
    await heading.click();
    assert.deepEqual(await cellsUnder(page, /batch/), twiceEach.reverse().slice(0, 20));
  });

  test('sorts sizes by what they amount to', async (session, open) => {
    const flags = ['--tp', '2', '--platform', ROUND_PLATFORM, '--bytes', '1GB,2MiB,2MB,512kB'];
    const page = await open(session.report('sweep', 'op', 'all-reduce', ...flags));
    await page.locator('.rows').getByRole('button', { name: 'bytes' }).click();
    assert.deepEqual(await cellsUnder(page, /bytes/), ['512kB', '2MB', '2MiB', '1GB']);
  });

  test('filters by text, by a whole cell, and to the front', async (session, open) => {
    const page = await open(sweepOf(session, '1,8,16'));
    const box = page.getByLabel('Filter rows');
    await box.fill('1tb/s');
    assert.deepEqual(await cellsUnder(page, /hbm/), ['1TB/s', '1TB/s', '1TB/s']);
    await box.fill('batch_size=1');
    assert.deepEqual(await cellsUnder(page, /batch/), ['1', '1']);
    await box.fill('absent');
    assert.equal(await page.locator('.pager output').textContent(), 'no rows');
    await box.fill('');
    await page.getByLabel('Only the front').check();
    assert.deepEqual(await cellsUnder(page, /hbm/), ['2TB/s', '2TB/s', '2TB/s']);
  });

  test('links each row to its point', async (session, open) => {
    const page = await open(sweepOf(session, '1,8,16'), { viewport: { width: 1200, height: 1600 } });
    await page.getByLabel('Filter rows').fill('batch_size=8 2tb/s');
    await settle(page);
    const row = page.locator('.rows tbody tr');
    await row.hover();
    const plot = page.locator('.scatter canvas');
    const [ring, frame] = [await page.locator('.ring').boundingBox(), await plot.boundingBox()];
    const position = { x: ring.x + ring.width / 2 - frame.x, y: ring.y + ring.height / 2 - frame.y };

    const details = await detailsOnHover(plot, position);
    assert.deepEqual([details.title, details.batch_size], ['On the front', '8']);
    await plot.click({ position });
    assert.equal(await row.getAttribute('aria-current'), 'true');
  });
});
