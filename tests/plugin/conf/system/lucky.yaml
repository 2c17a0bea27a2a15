name: lucky
_target_: lucky.Lucky
trick: false
weak: true
