-- `entries` has no unique key to hide a repeat. `stock` has one, so only `writes` shows a row that is written twice.
CREATE TABLE shelves (id integer PRIMARY KEY);
INSERT INTO shelves VALUES (0);
CREATE TABLE entries (
    plot integer NOT NULL, n integer NOT NULL, amount integer NOT NULL, shelf integer NOT NULL REFERENCES shelves
);
CREATE INDEX ON entries (plot);
CREATE TABLE stock (
    plot integer, n integer, amount integer NOT NULL, shelf integer NOT NULL, twice integer, origin text, PRIMARY KEY (plot, n)
);
-- Nothing but the import keeps a name from being created twice.
CREATE TABLE labels (id serial PRIMARY KEY, plot integer, name text);
CREATE INDEX ON labels (plot, name);

-- A record's parts follow from its amount. They have no key to hide a repeat.
CREATE TABLE parts (plot integer, n integer, part integer, FOREIGN KEY (plot, n) REFERENCES stock);
CREATE INDEX ON parts (plot, n);
CREATE FUNCTION parts_for(amount integer) RETURNS integer[] RETURN CASE WHEN amount < 0 THEN '{-1, 1}' ELSE ARRAY[1, amount] END;

CREATE TABLE saved_keys (key text PRIMARY KEY);

CREATE TABLE writes (plot integer, target text, n integer, action text, began timestamptz DEFAULT now());
CREATE INDEX ON writes (plot);

-- Only the write shows that line 301 is refused.
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.n = 301 THEN
        RAISE 'this row is refused';
    END IF;
    INSERT INTO public.writes VALUES (coalesce(NEW.plot, OLD.plot), TG_TABLE_NAME, coalesce(NEW.n, OLD.n), TG_OP);
    RETURN NULL;
END $$;
CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON entries FOR EACH ROW EXECUTE FUNCTION audit();
CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON stock FOR EACH ROW EXECUTE FUNCTION audit();
