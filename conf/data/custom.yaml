# Your own files, named by `data.train` and the other keys of `data`.
name: custom
