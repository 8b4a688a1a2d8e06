"""Merges a fleet's recordings on Spark, into a recording for each build id.

    spark-submit merge_fleet.py INPUT... -o FOLDER

The result is that of `runahead merge --by-build-id`, which does all the reading and adding:
this job only moves bytes.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pyspark import RDD, SparkConf, SparkContext, SparkFiles, StorageLevel

# A name and the contents that go with it.
File = tuple[str, bytes]

# How many files an executor has on its disk at once.
BATCH = 512
# How many partial sums of one build a task adds up. All of them hold libc, for one.
FAN_IN = 16
# The name under which the complaints about damaged files travel.
DAMAGED = ""
SKIPPED = re.compile(r"^runahead: warning: skipped .*?/inputs/(\d+)\.rec(.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Runahead:
    """The binary, as the executors find it."""

    name: str

    def merge(self, folder: Path, files: Iterable[bytes], *flags: str) -> tuple[bool, str]:
        """Merges into `folder/out`, and gives whether that worked and what was printed."""
        inputs = folder / "inputs"
        inputs.mkdir()
        for index, contents in enumerate(files):
            (inputs / f"{index}.rec").write_bytes(contents)
        binary, output = SparkFiles.get(self.name), str(folder / "out")
        command = [binary, "merge", "-j1", *flags, str(inputs), "-o", output]
        done = subprocess.run(command, check=False, stderr=subprocess.PIPE, text=True)
        return done.returncode == 0, done.stderr

    def split(self, files: Iterable[File]) -> Iterator[File]:
        """Turns recordings into partial sums, each named after its build."""
        remaining = iter(files)
        while batch := list(islice(remaining, BATCH)):
            with tempfile.TemporaryDirectory() as folder:
                is_merged, messages = self.merge(
                    Path(folder), (data for _, data in batch), "--by-build-id", "--skip-damaged"
                )
                skipped = SKIPPED.findall(messages)
                if not is_merged and len(skipped) < len(batch):
                    raise RuntimeError(messages)
                for index, cause in skipped:
                    yield DAMAGED, f"{batch[int(index)][0]!r}{cause}".encode()
                for part in Path(folder, "out").iterdir():
                    yield part.name, part.read_bytes()

    def add(self, parts: Iterable[bytes]) -> bytes:
        """Adds up partial sums of one build."""
        with tempfile.TemporaryDirectory() as folder:
            is_merged, messages = self.merge(Path(folder), parts)
            if not is_merged:
                raise RuntimeError(messages)
            return Path(folder, "out").read_bytes()


def reduce_by_build(parts: RDD[File], runahead: Runahead) -> RDD[File]:
    """Adds in a tree, so that no one task gets all the parts of a build that runs everywhere."""
    width = partitions = parts.getNumPartitions()
    placed = parts.mapPartitionsWithIndex(
        lambda place, files: (((name, place // FAN_IN), data) for name, data in files)
    )
    while True:
        width = -(-width // FAN_IN)
        sums = placed.groupByKey(partitions).mapValues(runahead.add)
        if width <= 1:
            return sums.map(lambda entry: (entry[0][0], entry[1]))
        placed = sums.map(lambda entry: ((entry[0][0], entry[0][1] // FAN_IN), entry[1]))
        partitions = max(width, parts.context.defaultParallelism)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, folder, glob or URL")
    parser.add_argument("-o", "--output", required=True, help="a folder on the driver")
    parser.add_argument("--runahead", default="runahead", help="the binary to send to executors")
    parser.add_argument("--skip-damaged", action="store_true", help="name bad files and go on")
    parser.add_argument("--partitions", type=int, help="about how many tasks read the input")
    options = parser.parse_args()
    if "://" in options.output:
        parser.error("-o takes a folder on the driver, not a URL; copy the results from there")
    options.runahead = shutil.which(options.runahead) or parser.error(
        f"cannot run {options.runahead}; name the binary with --runahead"
    )
    return options


def run(spark: SparkContext, options: argparse.Namespace) -> None:
    binary = Path(options.runahead).absolute()
    spark.addFile(str(binary))
    runahead = Runahead(binary.name)
    files = spark.binaryFiles(",".join(options.inputs), options.partitions)
    parts = files.mapPartitions(runahead.split).persist(StorageLevel.DISK_ONLY)

    damaged = parts.filter(lambda file: file[0] == DAMAGED).values().collect()
    for complaint in sorted(damaged):
        print(f"merge_fleet: {complaint.decode()}", file=sys.stderr)
    if damaged and not options.skip_damaged:
        sys.exit(f"merge_fleet: {len(damaged)} inputs are bad; --skip-damaged would leave them out")

    sums = reduce_by_build(parts.filter(lambda file: file[0] != DAMAGED), runahead)
    # Counting adds up every build at once, and before any file is replaced.
    if not (builds := sums.persist(StorageLevel.DISK_ONLY).count()):
        sys.exit("merge_fleet: there is nothing to merge; check the inputs")
    output = Path(options.output)
    output.mkdir(parents=True, exist_ok=True)
    for name, contents in sums.toLocalIterator(prefetchPartitions=True):
        unfinished = output / f".{name}"
        unfinished.write_bytes(contents)
        unfinished.replace(output / name)
    print(f"merge_fleet: wrote {builds} recordings to {output}", file=sys.stderr)


def main() -> None:
    options = parse_arguments()
    settings = SparkConf().setAppName("runahead merge")
    settings.set("spark.hadoop.mapreduce.input.fileinputformat.input.dir.recursive", "true")
    # Otherwise small files are packed into far fewer tasks than were asked for.
    settings.setIfMissing("spark.files.openCostInBytes", "0")
    settings.setIfMissing("spark.log.level", "WARN")
    with SparkContext(conf=settings) as spark:
        run(spark, options)


if __name__ == "__main__":
    main()
