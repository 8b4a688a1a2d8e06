class Heap {
  items = [];
  push(item) {
    let at = this.items.push(item) - 1;
    for (let up; at && this.items[(up = (at - 1) >> 1)].cost > item.cost; at = up) this.items[at] = this.items[up];
    this.items[at] = item;
  }
}

function distance(a, b) {
  let row = Array.from({ length: b.length + 1 }, (_, i) => i);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) next.push(Math.min(next[j] + 1, row[j + 1] + 1, row[j] + (a[i] !== b[j])));
    row = next;
  }
  return row[b.length];
}

seed = 2027;
for (let round = 0; round < 200; round++) {
  const heap = new Heap();
  for (let i = 0; i < 8000; i++) heap.push({ cost: random(100003) * 0.5, i });
  note(heap.items[1].i);

  note(distance(prose(25), prose(25)));

  const groups = {};
  for (const name of prose(1500).replace(/([aeio])n/g, "$1N").split(" "))
    (groups[name.slice(0, 2)] ??= []).push(`${name}:${name.length}`);
  const copy = JSON.parse(JSON.stringify(groups));
  note(Object.keys(copy).sort().map((key) => new Set(copy[key]).size).reduce((a, b) => a * 3 + b | 0));
}
`checksum ${checksum}`;
