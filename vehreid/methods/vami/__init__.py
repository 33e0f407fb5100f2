"""VAMI: Zhou and Shao, "Viewpoint-aware Attentive Multi-view Inference", CVPR 2018."""
