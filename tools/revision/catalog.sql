-- Each part of memdb's schema, with the statements that create, change and drop it, oldest first.
-- A part's name is how COMMENT ON names it. `replace` is null where a change means dropping and creating it again.
with spaces as (
  select oid, nspname from pg_namespace where nspname in ('memdb', 'memdb_report')
), relations as (
  select c.*, c.oid::regclass::text title, label || ' ' || c.oid::regclass name, label
  from pg_class c join spaces on spaces.oid = relnamespace
  join (values ('r', 'table'), ('v', 'view'), ('i', 'index'), ('S', 'sequence')) labels(code, label) on code = relkind::text
  where relname !~ '^alembic_version'
), columns as (
  select r.oid, r.title, r.name parent, r.label, attnum, quote_ident(attname) col, attnotnull, attstattarget,
    format_type(atttypid, atttypmod) || case when attcollation <> t.typcollation
      then ' collate ' || attcollation::regcollation else '' end as type,
    pg_get_expr(adbin, adrelid) fallback,
    case when r.label = 'table' then pg_get_serial_sequence(r.title, attname) end serial,
    nullif(attstorage, t.typstorage)::text storage
  from relations r join pg_attribute on attrelid = r.oid join pg_type t on t.oid = atttypid
  left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
  where attnum > 0 and not attisdropped
), parts (age, place, name, parent, "create", replace, "drop", comment) as (
  select oid, 0, 'schema ' || nspname, null, 'create schema ' || nspname, null, 'drop schema ' || nspname,
    obj_description(oid, 'pg_namespace')
  from spaces
  union all
  select t.oid, 0, 'type ' || t.oid::regtype, null, format('create type %s as %s', t.oid::regtype, case typtype
      when 'e' then (select 'enum (' || string_agg(quote_literal(enumlabel), ', ' order by enumsortorder) || ')'
                     from pg_enum where enumtypid = t.oid)
      else (select '(' || string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' order by attnum) || ')'
            from pg_attribute where attrelid = typrelid and not attisdropped) end),
    null, 'drop type ' || t.oid::regtype, obj_description(t.oid, 'pg_type')
  from pg_type t join spaces on spaces.oid = typnamespace left join pg_class c on c.oid = typrelid
  where typtype = 'e' or relkind = 'c'
  union all
  select oid, 0, name, case label when 'index' then (select 'table ' || indrelid::regclass from pg_index where indexrelid = r.oid) end,
    case label when 'table' then format('create %s ()', name) when 'index' then pg_get_indexdef(oid)
      when 'view' then 'create ' || view else 'create ' || name end,
    'create or replace ' || view, 'drop ' || name, obj_description(oid, 'pg_class')
  from relations r, lateral (select case label when 'view' then format(E'%s%s as\n%s', name,
    ' with (' || array_to_string(reloptions, ', ') || ')', rtrim(pg_get_viewdef(oid), ';')) end) v(view)
  -- A constraint's index and a serial column's sequence come and go with their owner.
  where not exists (select from pg_constraint where conindid = r.oid and contype <> 'f')
    and title not in (select serial from columns where serial is not null)
  union all
  select oid, attnum, format('column %s.%s', title, col), parent,
    format('alter table %s add column %s ', title, col) || case when serial is not null then replace(type, 'bigint', 'bigserial')
      else concat(type, ' default ' || fallback, case when attnotnull then ' not null' end) end,
    format('alter table %s alter %s %s, alter %2$s %4$s not null', title, col,
           coalesce('set default ' || fallback, 'drop default'), case when attnotnull then 'set' else 'drop' end),
    format('alter table %s drop column %s', title, col), col_description(oid, attnum)
  from columns where label = 'table'
  union all
  select oid, attnum, format('column %s.%s', title, col), parent, null, null, null, col_description(oid, attnum)
  from columns where label = 'view'
  union all
  select oid, 2000 + attnum, format('%s of %s.%s', setting, title, target),
    case label when 'table' then format('column %s.%s', title, col) else parent end,
    head || value, head || value, head || unset, null
  from columns, lateral (select case label when 'index' then attnum::text else col end) t(target),
    lateral (values ('statistics', nullif(attstattarget, -1)::text, '-1'),
                    ('storage', case when label = 'table' then '{"p": "plain", "e": "external", "m": "main", "x": "extended"}'::jsonb ->> storage end,
                     'default')) s(setting, value, unset),
    format('alter %s alter %s set %s ', parent, target, setting) head
  where value is not null
  union all
  select oid, 4000, format('option %s of %s', option_name, title), name, change, change,
    format('alter %s reset (%s)', name, option_name), null
  from relations, pg_options_to_table(reloptions), format('alter %s set (%s = %s)', name, option_name, option_value) change
  where label = 'table'
  union all
  select oid, 4000, 'replica identity of ' || title, name, format('alter %s replica identity full', name), null,
    format('alter %s replica identity default', name), null
  from relations where relreplident = 'f'
  union all
  select c.oid, 0, format('constraint %I on %s', conname, title), name,
    format('alter %s add constraint %I %s', name, conname, pg_get_constraintdef(c.oid)), null,
    format('alter %s drop constraint %I', name, conname), obj_description(c.oid, 'pg_constraint')
  from pg_constraint c join relations r on r.oid = conrelid where contype not in ('n', 't')
  union all
  select t.oid, 0, format('trigger %I on %s', tgname, title), name, pg_get_triggerdef(t.oid), null,
    format('drop trigger %I on %s', tgname, title), obj_description(t.oid, 'pg_trigger')
  from pg_trigger t join relations r on r.oid = tgrelid where not tgisinternal
  union all
  select p.oid, 0, name, null, definition, definition, 'drop ' || name, obj_description(p.oid, 'pg_proc')
  from pg_proc p join spaces on spaces.oid = pronamespace, concat('function ', p.oid::regprocedure) name,
    rtrim(pg_get_functiondef(p.oid), E'\n') definition
  union all
  select p.oid, 1, 'revoke on ' || name, name, format('revoke execute on %s from public', name), null,
    format('grant execute on %s to public', name), null
  from pg_proc p join spaces on spaces.oid = pronamespace, concat('function ', p.oid::regprocedure) name
  where not has_function_privilege('public', p.oid, 'execute')
)
select name, parent, "create", replace, "drop", quote_literal(comment) from parts order by age, place, name
