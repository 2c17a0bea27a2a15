name: finetune
_target_: persuasion.systems.finetune.FineTune
