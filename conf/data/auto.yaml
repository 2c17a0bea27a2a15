# The first of `semeval2024`, `semeval2021` and `demo` that is on disk.
name: auto
