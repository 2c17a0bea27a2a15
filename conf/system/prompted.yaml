# @package _global_
# A chat model on any OpenAI-compatible server. Nothing is sent until you name a model or a server.
defaults:
  - override /style: raw  # capitals tell a reader something

system:
  name: prompted
  _target_: persuasion.systems.prompted.Prompted
  model: null  # The chat model's name on its server.
  base_url: null  # The address of vLLM, llama.cpp or Ollama, such as `http://127.0.0.1:8080/v1`.
  descriptions: null  # A YAML file with `label: a sentence`. The 20 techniques need none.
  examples: 0  # How many of the nearest training texts go with each request.
  concurrency: 4  # How many requests are in flight at once.
  max_tokens: 256  # The most tokens of a reply.
  timeout: 60.0  # The seconds to wait for a reply.
  retries: 6  # How often a request is sent again after a 429, a 5xx or a time-out.
