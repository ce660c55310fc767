import com.google.common.hash.BloomFilter;
import com.google.common.hash.Funnel;
import com.google.common.hash.Funnels;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;

/**
 * The real Guava's side of guava_test.py. Each argument is TYPE,ITEMS,RATE,FOLDER. It writes a
 * filter of the folder's keys, and the queries that pass that filter and the one from siftkv.
 */
public final class GuavaPeer {
    public static void main(String[] arguments) throws IOException {
        for (String argument : arguments) {
            String[] job = argument.split(",", 4);
            switch (job[0]) {
                case "string":
                    run(job, Funnels.stringFunnel(StandardCharsets.UTF_8), line -> line);
                    break;
                case "int":
                    run(job, Funnels.integerFunnel(), Integer::valueOf);
                    break;
                default:
                    run(job, Funnels.longFunnel(), Long::valueOf);
            }
        }
    }

    private static <T> void run(String[] job, Funnel<? super T> funnel, Function<String, T> parse)
            throws IOException {
        Path folder = Path.of(job[3]);
        BloomFilter<T> built =
                BloomFilter.create(funnel, Long.parseLong(job[1]), Double.parseDouble(job[2]));
        Files.readAllLines(folder.resolve("keys")).forEach(line -> built.put(parse.apply(line)));
        try (OutputStream out = Files.newOutputStream(folder.resolve("guava.filter"))) {
            built.writeTo(out);
        }
        List<String> queries = Files.readAllLines(folder.resolve("queries"));
        answer(built, queries, parse, folder.resolve("guava.passed"));
        try (InputStream in = Files.newInputStream(folder.resolve("siftkv.filter"))) {
            answer(BloomFilter.readFrom(in, funnel), queries, parse, folder.resolve("siftkv.passed"));
        }
    }

    private static <T> void answer(
            BloomFilter<T> filter, List<String> queries, Function<String, T> parse, Path path)
            throws IOException {
        Files.write(path, queries.stream().filter(q -> filter.mightContain(parse.apply(q))).toList());
    }
}
