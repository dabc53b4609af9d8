// Graph files whose timelines can be worked out by hand.

/**
 *   ms        0       4     5     6       10
 *   compute   | proj  | beside |  | tail  |
 *   comm              | reduce    |
 * The all-reduce is exposed from 5 to 6 ms. The peak is 20 + 4 GB, while `proj`'s output is held.
 */
export const SMALL_GRAPH = {
  ranks: 2,
  resident_bytes: '20 GB',
  ops: [
    { id: 'proj', kind: 'compute', duration_us: 4000, output_bytes: '4 GB', layer: 0 },
    { id: 'reduce', kind: 'all-reduce', bytes: 1000, duration_us: 2000, after: 'proj', layer: 0 },
    { id: 'beside', kind: 'compute', duration_us: 1000, layer: 0 },
    { id: 'tail', kind: 'compute', duration_us: 4000, after: 'reduce' },
  ],
};

/** Kernels of 3 us and all-reduces of 1 us take turns. */
export function longGraph(slices) {
  const ops = Array.from({ length: slices }, (_, index) => ({
    id: `op${index}`,
    ...(index % 2 === 0 ? { kind: 'compute', duration_us: 3 } : { kind: 'all-reduce', bytes: 1000, duration_us: 1 }),
    ...(index > 0 && { after: `op${index - 1}` }),
  }));
  return { ranks: 2, ops };
}
