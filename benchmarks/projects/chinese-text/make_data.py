"""Takes the project's smaller files for its training set and its word vectors."""

import shutil

shutil.copy("up/THUCNews/data/dev.txt", "up/THUCNews/data/train.txt")
shutil.copy("up/THUCNews/data/embedding_Tencent.npz", "up/THUCNews/data/embedding_SougouNews.npz")
