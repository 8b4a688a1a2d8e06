static unsigned rare(unsigned x) { return x * 7 + 3; }

__attribute__((noinline)) static unsigned mix(unsigned x) {
  if (x % 61 == 0)
    return rare(x) / 3;
  return x * 2654435761u + 12345;
}

__attribute__((noinline)) unsigned other(unsigned x) { return x ^ x >> 7; }

unsigned work(unsigned rounds) {
  unsigned sum = 1;
  for (unsigned i = 0; i < rounds; i++) {
    sum = mix(sum + i);
    if (sum % 5 == 0)
      sum = other(sum);
  }
  return sum;
}
