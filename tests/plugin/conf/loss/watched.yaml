name: watched
_target_: own_parts.watched
fail_on_rank: -1
most_texts: 1000000
