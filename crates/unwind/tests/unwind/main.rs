//! The unwinder on real programs, judged by the CPU and by the compilers' own tables.

mod audit;
mod build;
mod damage;
mod shadow;
mod stepping;
mod tracee;
