// Places a graph in layers, from the top down: each task stands below all that it waits for.

export const HEIGHT = 50; // of a task
const [GAP, RISE, LANE] = [20, 42, 6]; // between tasks, between layers, and the width of an edge that passes a layer
const [SWEEPS, ABREAST] = [6, 3];

/** @typedef {{id: string | null, layer: number, x: number, width: number, above: Spot[], below: Spot[]}} Spot A task, or else a bend. */

const topOf = (/** @type {Spot} */ spot) => spot.layer * (HEIGHT + RISE);
const mean = (numbers) => numbers.reduce((sum, each) => sum + each, 0) / numbers.length;

/**
 * @param {Map<string, string[]>} needs Without a cycle.
 * @param {number} taskWidth
 * @returns {{width: number, height: number, nodes: {id: string, x: number, y: number}[], edges: {from: string, to: string, path: string}[]}}
 */
export function layOut(needs, taskWidth) {
  const direct = withoutShortcuts(needs);
  /** @type {Spot[][]} */
  const layers = [];
  const spot = (id, layer) => {
    const made = { id, layer, x: 0, width: id === null ? LANE : taskWidth, above: [], below: [] };
    (layers[layer] ??= []).push(made);
    return made;
  };
  const unlinked = [...direct.values()].every((before) => !before.length);
  const tasks = new Map();
  const chains = [];
  for (const [id, before] of direct) {
    const layer = unlinked
      ? Math.floor(tasks.size / ABREAST)
      : Math.max(-1, ...before.map((each) => tasks.get(each).layer)) + 1;
    tasks.set(id, spot(id, layer));
    for (const from of before.map((each) => tasks.get(each))) {
      const bends = Array.from({ length: layer - from.layer - 1 }, (_, i) => spot(null, from.layer + 1 + i));
      const chain = [from, ...bends, tasks.get(id)];
      chain.slice(1).forEach((each, i) => (each.above.push(chain[i]), chain[i].below.push(each)));
      chains.push(chain);
    }
  }
  for (const layer of layers) place(layer, () => 0);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    for (const layer of sweep % 2 ? layers.toReversed() : layers) {
      const near = (each) => (sweep % 2 ? each.below : each.above).map((other) => other.x);
      const middle = mean(layer.map((each) => each.x));
      const alone = (each) => !each.above.length && !each.below.length;
      place(layer, (each) => (near(each).length ? mean(near(each)) : alone(each) ? middle : each.x));
    }
  }
  const all = layers.flat();
  const left = all.reduce((least, each) => Math.min(least, each.x - each.width / 2), Infinity);
  for (const each of all) each.x = Math.round(each.x - left);
  return {
    width: all.reduce((most, each) => Math.max(most, each.x + each.width / 2), 0),
    height: layers.length * (HEIGHT + RISE) - RISE,
    nodes: all
      .filter((each) => each.id !== null)
      .map((each) => ({ id: each.id, x: each.x - taskWidth / 2, y: topOf(each) })),
    edges: chains.map((chain) => ({ from: chain[0].id, to: chain.at(-1).id, path: pathThrough(chain) })),
  };
}

/** In an order that has each task after those it waits for, and with no edge that a longer way implies. */
function withoutShortcuts(needs) {
  const [direct, upstream] = [new Map(), new Map()];
  function visit(id) {
    if (direct.has(id)) return;
    const before = needs.get(id);
    before.forEach(visit);
    const implied = new Set(before.flatMap((each) => [...upstream.get(each)]));
    direct.set(
      id,
      before.filter((each) => !implied.has(each)),
    );
    upstream.set(id, new Set([...implied, ...before]));
  }
  [...needs.keys()].forEach(visit);
  return direct;
}

/** Puts each spot as near as it can be to where it wants to be. Those that would overlap move as one block. */
function place(/** @type {Spot[]} */ layer, wanted) {
  const wishes = new Map(layer.map((each) => [each, wanted(each)]));
  layer.sort((a, b) => wishes.get(a) - wishes.get(b));
  const blocks = [];
  let offset = 0;
  for (const each of layer) {
    each.x = offset + each.width / 2;
    offset += each.width + GAP;
    let block = { spots: [each], shift: wishes.get(each) - each.x };
    while (blocks.length && blocks.at(-1).shift >= block.shift) {
      const spots = [...blocks.pop().spots, ...block.spots];
      block = { spots, shift: mean(spots.map((one) => wishes.get(one) - one.x)) };
    }
    blocks.push(block);
  }
  for (const { spots, shift } of blocks) for (const each of spots) each.x += shift;
}

/** With the head of its arrow. @param {Spot[]} chain */
function pathThrough([first, ...rest]) {
  let [x, y] = [first.x, topOf(first) + HEIGHT];
  let path = `M${x} ${y}`;
  for (const next of rest) {
    const [end, middle] = [topOf(next) - 8, y + (RISE - 8) / 2];
    path += `C${x} ${middle} ${next.x} ${middle} ${next.x} ${end}`;
    [x, y] = [next.x, next.id === null ? topOf(next) + HEIGHT : end + 6];
    path += `V${y}`;
  }
  return `${path}m-3.5 -4l3.5 4l3.5 -4`;
}
