#embed <std.jsonnet> suffix(, 0)
