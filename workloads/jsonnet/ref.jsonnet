local panel(row, column) = {
  id: row * 10 + column,
  title: std.asciiUpper('load %s/%d' % [std.char(97 + row), column]),
  position: { x: column * 6, y: row * 8 },
  queries: { ['q' + q]: std.join(',', ['rate', std.toString($.id + q)]) for q in std.range(0, column % 3) },
};
local dark = { theme: 'dark', position+: { y: super.y + 1 } };
local board(b) = {
  panels: [panel(row, column + b % 3) + dark for row in std.range(0, 4) for column in std.range(0, 3)],
  tags: std.set(std.flattenArrays([std.split(p.title, ' ') for p in self.panels])),
  height: std.foldl(function(most, p) std.max(most, p.position.y), self.panels, 0),
};

[std.md5(std.manifestJsonEx(board(b), '  ')) for b in std.range(1, 3)]
