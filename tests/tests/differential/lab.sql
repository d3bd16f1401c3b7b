-- What all cases of a database share. The schema `ext` is not on Waybill's search path.
CREATE SCHEMA ext;
CREATE EXTENSION citext SCHEMA ext;
CREATE COLLATION ext.nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TYPE ext.mood AS ENUM ('calm', 'cross');
CREATE DOMAIN ext.even AS int CHECK (VALUE % 2 = 0);

-- Site 3 belongs to every tenant. Site 9 comes with the fix, and ends the trigger's refusals too.
CREATE TABLE ext.sites (id int PRIMARY KEY, tenant_id int, secret text);
INSERT INTO ext.sites VALUES (1, 1), (2, 1), (3, NULL), (4, 2);
GRANT USAGE ON SCHEMA ext TO importer;

CREATE FUNCTION ext.stamps() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    NEW.updated_at := clock_timestamp();
    RETURN NEW;
END $$;

CREATE FUNCTION ext.fixes() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    NEW.qty := abs(NEW.qty);
    NEW.name := coalesce(NEW.name, 'unnamed');
    RETURN NEW;
END $$;

CREATE FUNCTION ext.refuses() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
    IF NEW.note = 'refuse' AND NOT EXISTS (SELECT FROM ext.sites WHERE id = 9) THEN RAISE 'not yet'; END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION ext.swallows() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.note = 'swallow' THEN RETURN NULL; END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION ext.spoils() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.note = 'spoil' THEN NEW.name := NULL; END IF;
    RETURN NEW;
END $$;

-- Through JSON, since the table may have neither column.
CREATE FUNCTION ext.strays() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.note = 'stray' THEN RETURN jsonb_populate_record(NEW, '{"tenant_id": 2}'); END IF;
    IF NEW.note = 'poach' THEN RETURN jsonb_populate_record(NEW, '{"site": 4}'); END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION ext.lowers() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF TG_OP = 'INSERT' THEN NEW.id := lower(NEW.id); END IF;
    RETURN NEW;
END $$;

-- All that it reads and prints depends on the session's settings.
CREATE FUNCTION ext.casts() RETURNS trigger LANGUAGE plpgsql AS $$ DECLARE day text := '03/04/24'; BEGIN
    IF NEW.note = 'cast' THEN
        NEW.name := concat_ws(' ', day::timestamptz, interval '1 day 2 hours', 'é'::bytea);
        NEW.note := NULL;
    END IF;
    RETURN NEW;
END $$;

-- A key that follows from the name is the same whoever creates its row.
CREATE FUNCTION ext.names() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    NEW.id := lower(NEW.name::text);
    RETURN NEW;
END $$;
