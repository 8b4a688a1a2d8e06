//! The Linux kernel and its modules, as small stand-ins that are linked the same way.

use super::{Project, walk};
use crate::support::Run;

const CLANG: &str = "clang-@ -O2 -g -fdebug-info-for-profiling -fno-pic";
const TARGETS: [&str; 2] = ["-mcmodel=kernel", "--target=aarch64-linux-gnu"];
const KERNEL: u32 = u32::MAX;

#[test]
fn a_randomised_base_is_undone_from_either_symbol() {
    const START: u64 = 0xffff_ffff_8100_0000;
    const SLIDE: u64 = 0x1a20_0000;
    for target in TARGETS {
        let project = Project::new();
        let script = format!(
            "SECTIONS {{ .text {START:#x} : {{ _text = .; . += 0x800; _stext = .; *(.text*) }} }}"
        );
        project.0.write("kernel.ld", script);
        project.run(&format!(
            "{CLANG} {target} -nostdlib -static -fuse-ld=lld -T kernel.ld main.c work.c -o vmlinux"
        ));
        project.simulate("vmlinux");
        let expected = project.text("vmlinux.data --binary vmlinux");
        for (symbol, address) in [("_text", START + SLIDE), ("_stext", START + SLIDE + 0x800)] {
            project.write_data("kernel.data", "vmlinux", false, |data, binary| {
                data.pid = KERNEL;
                data.map(&format!("[kernel.kallsyms]{symbol}"), address, 0x10_0000, address);
                data.pid = 77;
                walk(binary).for_each(|sample| data.sample(&sample, SLIDE));
            });
            project.run("runahead merge kernel.data -o kernel.rec");
            assert_eq!(project.text("kernel.data --binary vmlinux --kernel"), expected);
            assert_eq!(project.text("kernel.rec --binary vmlinux --corrections=0"), expected);
        }
        project
            .shell("runahead gen kernel.data --binary /bin/sh --kernel")
            .fails_with("no Linux kernel");
    }
}

#[test]
fn a_module_is_mapped_by_section() {
    const LOADED: u64 = 0xffff_ffff_c020_0000;
    for target in TARGETS {
        let project = Project::new();
        project.0.write(
            "info.c",
            r#"
            __attribute__((section(".init.text"))) int start(int x) { return x + 1; }
            __attribute__((section(".modinfo"))) const char license[] = "license=MIT";"#,
        );
        project.run(&format!("{CLANG} {target} -c info.c main.c work.c; ld.lld-@ -r info.o main.o work.o -o my-driver.ko"));
        // The same code as the kernel would place it, and with the calls filled in.
        project.0.write("module.ld", "SECTIONS { .text 0x10000 : { *(.text) *(.text.*) } }");
        project.run("ld.lld-@ -T module.ld my-driver.ko -o linked");
        project.simulate("linked");
        for path in ["/lib/modules/6.1/my-driver.ko.xz", "[my_driver]"] {
            project.write_data("module.data", "linked", false, |data, binary| {
                data.pid = KERNEL;
                data.map(path, LOADED, 0x4000, 0);
                walk(binary).for_each(|sample| data.sample(&sample, LOADED - 0x10000));
            });
            assert_eq!(
                project.text("module.data --binary my-driver.ko"),
                project.text("linked.data")
            );
        }
    }
}
