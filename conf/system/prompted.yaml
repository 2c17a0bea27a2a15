# @package _global_
# A chat model on any OpenAI-compatible server. Nothing is sent until you name a model or a server.
defaults:
  - override /style: raw  # capitals tell a reader something

system:
  name: prompted
  _target_: persuasion.systems.prompted.Prompted
  model: null
  base_url: null  # for vLLM, llama.cpp or Ollama, such as http://127.0.0.1:8080/v1
  descriptions: null  # YAML with `label: a sentence`; the 20 techniques have ours
  examples: 0  # so many of the nearest training texts go with each request
  concurrency: 4
  max_tokens: 256
  timeout: 60.0
  retries: 6
