# Fine-tunes a pretrained transformer under a head.
name: finetune
_target_: persuasion.systems.finetune.FineTune
