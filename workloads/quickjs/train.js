class Node {
  constructor(key) { this.key = key; this.left = this.right = null; }
  insert(key) {
    const side = key < this.key ? "left" : "right";
    if (this[side]) this[side].insert(key); else this[side] = new Node(key);
  }
  height() { return 1 + Math.max(this.left?.height() ?? 0, this.right?.height() ?? 0); }
}

for (let round = 0; round < 100; round++) {
  const root = new Node(50000);
  for (let i = 0; i < 3000; i++) root.insert(random(100003));
  note(root.height());

  const counts = new Map();
  for (const found of prose(2000).match(/[a-z]+/g)) counts.set(found, (counts.get(found) ?? 0) + 1);
  note([...counts].sort((a, b) => b[1] - a[1])[0][1]);

  const rows = Array.from({ length: 500 }, (_, id) => ({ id, name: word(), price: random(9999) / 8 }));
  note(JSON.parse(JSON.stringify(rows)).filter((row) => row.price > 500).length);

  const composite = new Array(30000).fill(false);
  for (let i = 2; i < composite.length; i++)
    if (!composite[i]) for (let j = i * 2; j < composite.length; j += i) composite[j] = true;
  note(composite.reduce((sum, is) => sum + !is, 0));
}
`checksum ${checksum}`;
