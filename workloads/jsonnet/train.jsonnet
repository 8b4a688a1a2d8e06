local service(n) = {
  name: 'service-%03d' % n,
  replicas: 1 + n % 4,
  labels: { app: $.name, tier: if n % 2 == 0 then 'web' else 'batch' },
  ports: [{ port: 8000 + p, name: 'p' + p } for p in std.range(0, n % 5)],
};
local production = { replicas: super.replicas * 3, labels+: { stage: 'production' } };
local region(r) = std.sort([service((n * 37 + r) % 101) + production for n in std.range(1, 20)], function(s) s.name);

[std.md5(std.manifestYamlDoc(region(r))) for r in std.range(1, 2)]
