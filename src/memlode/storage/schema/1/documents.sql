-- What a mirrored file and its document last agreed on. It belongs to this store, and doesn't sync.
CREATE TABLE mirrored (
    owner BIGINT NOT NULL,
    folder BIGINT NOT NULL,  -- hash of the folder's path
    path TEXT NOT NULL,
    id TEXT NOT NULL,
    digest BIGINT NOT NULL,  -- hash of the text, which is in the document's history
    change BIGINT NOT NULL,  -- the document's, and
    stamp BIGINT NOT NULL,  -- a hash of the file's times and size: while both hold, neither text is read
    PRIMARY KEY (owner, folder, path)
) $clustered;
