-- The last few days on which pruning ran. A gap in them may be a jump of the clock.
CREATE TABLE prune_days (
    day date PRIMARY KEY
);
INSERT INTO prune_days SELECT least(max(first_seen), now())::date FROM articles;
