# A small model-written and model-labelled corpus that ships in the package.
name: demo
