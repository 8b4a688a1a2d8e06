let seed = 1, checksum = 0;
const random = (n) => (seed = (Math.imul(seed, 1103515245) + 12345) >>> 1) % n;
const note = (value) => { checksum = (Math.imul(checksum, 31) + value) | 0; };
const word = () => Array.from({ length: 2 + random(5) }, () => "etaoinshr"[random(9)]).join("");
const prose = (words) => Array.from({ length: words }, word).join(" ");
